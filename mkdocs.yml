site_name: perceptlab
site_dir: build/site
use_directory_urls: false
strict: true
exclude_docs: /tools/
hooks: [docs/tools/site_pages.py]
watch: [README.md, CHANGELOG.md]

nav:
  - Home: index.md
  - Start here:
      - installing.md
      - watching.md
      - terms.md
      - gallery.md
  - Tutorials:
      - tutorials/trial-list.md
      - tutorials/fitting-a-log.md
      - tutorials/infant-study.md
      - tutorials/concept.md
      - tutorials/kept-network.md
      - tutorials/working-memory.md
      - tutorials/backward-masking.md
  - Running studies:
      - command-line.md
      - stimuli.md
      - trial-tables.md
      - writing-protocols.md
      - designs.md
      - behaviour.md
      - sweeps.md
      - fitting.md
      - reports.md
      - results.md
  - The science:
      - models.md
      - replication.md
      - people.md
      - feature-learning.md
      - scorecard.md
      - beyond-the-papers.md
  - Biology and your own models:
      - dynamics.md
      - rules.md
      - time.md
      - recording.md
      - extending.md
      - circuits.md
  - Python reference:
      - reference/stimuli.md
      - reference/protocols.md
      - reference/protocols.figures.md
      - reference/circuits.md
      - reference/circuits.extensions.md
      - reference/circuits.baselines.md
  - About:
      - speed.md
      - architecture.md
      - changelog.md
not_in_nav: source/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # web fonts would come from another host
  features: [content.code.copy, navigation.footer, search.highlight]
  palette:
    primary: blue grey

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [tests/.typing]  # links that put the three folders under `perceptlab`
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            extensions: [docs/tools/field_descriptions.py]
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
