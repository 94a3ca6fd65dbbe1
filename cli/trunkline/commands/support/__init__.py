"""What the verbs share. These modules are kept apart, as each module of `commands` itself is a verb."""
