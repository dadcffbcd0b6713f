"""The models `auto` and `rules`: mined rules, alone or joined with embeddings by a small ranker."""
