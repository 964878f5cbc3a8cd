"""Trials that test a result rather than seek one. A check is replayed against its trials."""
