"""The one definition of the config. config/README.md and config/schema.json are generated from it."""
