"""The surrogates compared, each tuned alike on dev. docs/choosing.md has the method and results."""
