site_name: periodic_cm
site_description: Crystal featurizers and property models for matminer and scikit-learn
# With plain file names, the pages open from a folder. Only the search needs "mkdocs serve".
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false  # It would come from the network. Pygments colours the code instead.
extra_css: [site.css]
hooks: [tools/site_hooks.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /repository/

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # One entry of a docstring may describe several arguments, as in "X, y: ...".
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/features.md
      - tutorials/learning.md
      - tutorials/screening.md
  - Compute features:
      - environment.md
      - matrices.md
      - coulomb.md
      - sine.md
      - ewald.md
      - extended.md
  - Learn a property:
      - models.md
      - tasks.md
      - krr.md
      - model-files.md
      - method.md
  - Screen candidates:
      - screening.md
      - hull.md
      - The bundled models:
          - Formation energy: bundled/formation_energy.md
          - Band gap: bundled/band_gap.md
          - Bulk modulus: bundled/bulk_modulus.md
          - Shear modulus: bundled/shear_modulus.md
  - Work with files:
      - cli.md
      - files.md
      - scale.md
      - materials-project.md
      - data.md
  - Find order parameters:
      - spins.md
  - Benchmarks:
      - accuracy.md
      - results.md
      - speed.md
  - API reference:
      - api/featurizers.md
      - api/models.md
      - api/workflows.md
      - api/data.md
      - api/screening.md
      - api/spins.md
  - Contribute:
      - upstream.md
      - architecture.md
      - repository/CHANGELOG.md
