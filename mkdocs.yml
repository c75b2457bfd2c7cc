site_name: cbhf
site_description: A contextual bandit that asks an expert only when it is unsure
use_directory_urls: false # So the site can also be read from a folder, with no server.
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
watch: [python/cbhf]
extra_css: [style.css]

theme:
  name: material
  font: false # The system's fonts, so that a page fetches nothing from another host.
  icon:
    logo: material/chat-question
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - tables
  - toc: { permalink: true, toc_depth: 4 }
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: math
          format: !!python/name:pymdownx.superfences.fence_div_format

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            extensions: [docs/hooks.py]
            # Besides private names, leave out what only the package itself calls.
            filters:
              - "!^_"
              - "!^(as_[a-z]+|for_core|from_core|from_json|names_an_environment)$"
              - "!^(GateRecipe|FeedbackRecipe|never_asks|needs_clock|ceiling)$"
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            line_length: 68

nav:
  - Overview: index.md
  - start.md
  - Guides:
      - guides/tickets.md
      - guides/llm.md
      - guides/recommend.md
      - guides/deploy.md
      - guides/study.md
  - Using a bandit:
      - live.md
      - accuracy.md
      - candidates.md
      - tables.md
      - embeddings.md
      - Logs: logs.md
      - review.md
      - service.md
      - pages.md
      - replicas.md
  - Research:
      - research.md
      - data.md
      - studies.md
      - method.md
      - confidence.md
      - linear-agents.md
      - neural.md
  - Results:
      - reward.md
      - benchmarks.md
      - paper.md
  - Reference:
      - reference.md
      - reference/commands.md
      - reference/api.md
      - reference/bandit.md
      - reference/parts.md
      - reference/simulation.md
      - reference/tools.md
      - reference/service.md
      - reference/llm.md
      - reference/linear-agents.md
      - formats.md
  - The project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - architecture.md
