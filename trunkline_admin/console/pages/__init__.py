"""One ModelAdmin for each section of the console, and the front page."""
