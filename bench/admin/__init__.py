"""The admin port at scale, and what metrics cost a request."""
