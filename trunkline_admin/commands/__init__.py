"""The operator's verbs, `trunkline admin …`. They work on the database directly, with the server up or down."""
