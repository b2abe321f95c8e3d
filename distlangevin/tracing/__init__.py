"""Running a rule on symbols, to get the list of operations that the engine compiles and the theory evaluates."""
