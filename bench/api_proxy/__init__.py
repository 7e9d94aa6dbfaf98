"""The API proxy beside kubectl proxy."""
