# For --software-deployment-method conda. Jobs import howsure itself from where Snakemake runs it.
# The libraries come from pip, since conda-forge has no pytorch, scipy or pandas for Python 3.15.
# pyproject.toml gives the reason for each upper bound.
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - isal>=1.9.1
      - jinja2>=3.1.6
      - jsonschema>=4.26.0
      - markupsafe>=3.0.4
      - matplotlib>=3.11.2
      - monai>=1.6.2
      - nibabel>=5.5.0
      - numpy>=2.6.0
      - pandas>=3.1.2
      - pillow>=13.1.0
      - psutil>=7.2.2
      - pydicom>=3.0.2
      - pynrrd>=1.1.4
      - python-calamine>=0.12.0
      - pyyaml>=6.0.5
      - referencing>=0.37.0
      - safetensors>=0.8.0
      - scikit-image>=0.27.0rc1
      - scipy>=1.18.1
      - torch>=2.15.0,<2.16
      - torchio>=1.2.1,<2
      - tqdm>=4.70.2
