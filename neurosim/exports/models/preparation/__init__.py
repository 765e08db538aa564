"""Formula columns and category merges inside exported models, so that users supply only source columns."""
