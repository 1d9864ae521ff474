# `make docs` builds the manual into build/site/. The site loads nothing from any other host.
site_name: run-mrc
site_dir: build/site
use_directory_urls: false  # so that the pages also open from a folder, with no server
strict: true

theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN
extra_css:
  - site.css

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - install.md
  - quickstart.md
  - data.md
  - question-answering.md
  - models.md
  - training.md
  - experiments.md
  - deploying.md
  - other-tasks.md
  - extending.md
  - reference.md
  - flags.md
  - results.md
  - contributing.md
