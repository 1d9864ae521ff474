import os

# The main stack has no other to exchange files with.
collect_ignore = [] if os.environ.get("MRC_MAIN_PYTHON") else ["exchange"]
