"""What all apps share. It knows no model."""
