"""The kinds of field, each of which knows how its values join a plan, and the schema."""
