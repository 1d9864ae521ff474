"""The markup, layout and charts that all our pages share."""
