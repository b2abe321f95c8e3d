"""The paper's figures, three on hypocoercivity and the choice of b/a, each with verdicts from its runs."""
