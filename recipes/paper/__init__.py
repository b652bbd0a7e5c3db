"""The experiments of docs/paper.md. Each writes a table and a plot to out/."""
