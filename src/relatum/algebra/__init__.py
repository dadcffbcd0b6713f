"""Operations on rows that encoders and scoring models share."""
