"""What a person runs to put an agent on the phone: join, whoami, setup and doctor."""
