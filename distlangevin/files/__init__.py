"""Reading users' graphs, tables and matrices, and writing graphs."""
