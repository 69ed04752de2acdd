"""Run a Plan: the backend that keeps a context's books, and the players that talk to devices."""
