"""Training and scoring of the `region` detector."""
