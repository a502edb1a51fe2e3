"""The `models` commands, which check Minnow's outputs on models as people export them. See docs/models.md."""
