services:
  trunkline:
    build: .
    container_name: trunkline
    restart: unless-stopped
    ports:
      - "4747:4747"
    environment:
      # The address that agents reach the server by, for the line that `admin invite` prints.
      TRUNKLINE_PUBLIC_URL: ${TRUNKLINE_PUBLIC_URL:-}
      # "auto" encrypts, and puts the key's pin into that line.
      TRUNKLINE_TLS: ${TRUNKLINE_TLS:-}
    volumes:
      - trunkline-data:/data

volumes:
  trunkline-data:
    # The name that 0.2 used, so that its data is found and imported.
    name: trunkline-data
