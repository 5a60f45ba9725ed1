"""What `tokendex show` finds out about an index: samples, where a text stops matching, and a graph."""
