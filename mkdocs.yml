# The manual as a site: `zensical build --strict` writes site/, and `zensical serve` shows it.
site_name: breakline
site_description: Test tool-using agents and detectors against adaptive prompt injection.

nav:
  - Start:
      - index.md
      - Tutorial: tutorial.md
  - Connect an agent:
      - agents.md
      - frameworks.md
      - services.md
      - coding.md
      - models.md
  - Describe the test:
      - recordings.md
      - drafts.md
      - suites.md
      - suite-file.md
      - vectors.md
      - oracles.md
      - mcp.md
      - benchmarks.md
  - Run it:
      - notebook.md
      - campaigns.md
      - budgets.md
      - strategies.md
      - defenses.md
      - nightly.md
  - Act on the result:
      - reports.md
      - gating.md
      - fixtures.md
      - fixing.md
  - Detectors:
      - detectors.md
      - detector-data.md
  - Understand:
      - statistics.md
      - measurements.md
      - architecture.md
  - Look up:
      - reference.md
      - glossary.md
  - Python API:
      - api/breakline.md
      - api/vectors.md
      - api/oracles.md
      - api/targets.md
      - api/strategies.md
      - api/benchmarks.md
      - api/detectors.md
      - api/testing.md

validation:
  anchors: warn

theme:
  font: false  # so that a page fetches no font from another host
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight
  - pymdownx.superfences:
      relaxed_headers: true  # for the marks that tests/test_docs.py reads

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true  # such as a record's plain fields
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            summary: {attributes: false, classes: true, functions: true, modules: false}
