"""Mine rules from facts and apply them, in compiled, threaded code."""
