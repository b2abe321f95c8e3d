"""The functions f_i that particles descend. Nothing here knows about ranks."""
