# The manual as a site. ./dev docs builds it, from a copy of docs/ that tools/build_site.py completes.
site_name: singa-like
docs_dir: build/docs
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  links: { anchors: warn, absolute_links: warn, unrecognized_links: warn }
  nav: { omitted_files: warn }
not_in_nav: /source/

theme:
  name: material
  font: false  # The site loads nothing from elsewhere.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.highlight:
      extend_pygments_lang: [{ name: prototxt, lang: python }]  # The nearest in syntax.
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }  # As GitHub's.

plugins:
  - search:
      separator: '[\s\-.,:()"`/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [build/docs/.python]
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - Installing: tutorials/install.md
      - A table: tutorials/table.md
      - Photographs: tutorials/photographs.md
      - Text: tutorials/text.md
      - A model of your own: tutorials/python.md
      - Embedding in C++: tutorials/cpp.md
  - Running it:
      - command-line.md
      - jobs.md
      - metrics.md
      - files.md
  - Your data:
      - tables.md
      - images.md
      - segmentation.md
      - text.md
      - libsvm.md
  - Models:
      - layers.md
      - training.md
      - pretrained.md
      - autograd.md
      - quantization.md
      - incremental.md
  - Languages:
      - python.md
      - sklearn.md
      - packaging.md
      - cpp.md
      - c-api.md
  - Other frameworks:
      - interchange.md
      - onnx.md
      - onnx-import.md
      - caffe.md
      - porting.md
  - Hardware:
      - cuda.md
      - arm.md
      - distributed.md
      - performance.md
  - API reference:
      - api/python.md
      - api/cpp.md
      - api/settings.md
  - The project:
      - reliability.md
      - architecture.md
