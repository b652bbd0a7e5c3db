site_name: structlat
site_dir: out/site
use_directory_urls: false  # so that the site can be read from the disk
exclude_docs: /site/

theme:
  name: readthedocs
  highlightjs: false  # Pygments does that when the site is built, so the site needs no network
extra_css: [style.css]

hooks: [docs/site/root_pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site/docstrings.py]
            docstring_section_style: list
            filters: public
            inherited_members: true
            line_length: 88
            members_order: [__all__, alphabetical]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences: {preserve_tabs: true}
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - install.md
  - Text:
      - pronouncing.md
      - g2p.md
      - tagging.md
      - entities.md
      - proofreading.md
  - Speech:
      - alignment.md
      - languages.md
      - corrections.md
      - exports.md
      - listening.md
      - speech.md
      - recordings.md
  - With a neural network:
      - decoding.md
      - ctc.md
      - torch.md
  - Training:
      - training.md
      - sizes.md
      - losses.md
      - choosing.md
      - scaling.md
      - guarantees.md
      - certificates.md
      - custom.md
      - structures.md
  - Data and results:
      - scoring.md
      - limits.md
      - results.md
  - Methods:
      - methods/g2p.md
      - methods/tagging.md
      - methods/alignment.md
      - methods/recognition.md
      - methods/stacking.md
      - methods/parallel.md
      - methods/certificates.md
      - paper.md
  - API reference:
      - Overview: reference/index.md
      - reference/g2p.md
      - reference/tagger.md
      - reference/aligner.md
      - reference/speech.md
      - reference/custom.md
      - reference/training.md
      - reference/errors.md
      - reference/decode.md
      - reference/losses.md
      - reference/metrics.md
      - reference/bounds.md
      - reference/torch.md
      - reference/nltk.md
      - reference/spacy.md
  - More:
      - glossary.md
      - internals.md
      - changelog.md
