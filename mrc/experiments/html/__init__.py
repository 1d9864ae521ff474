"""What the pages share: markup, the frame and charts."""
