# The defaults. Your own file needs only the keys that it changes; see config/README.md.
# With neither `data` set, the workflow runs a demo on synthetic data.

seed: 0

segmentation:
  # A BraTS, Decathlon or nnU-Net folder, or a sample sheet.
  data:
  # In the order of the network's inputs.
  modalities: [t1, t1ce, t2, flair]
  # brats, brats2023, decathlon, or {region: [label values]}. Empty: from the folder's layout.
  labels:
  # Proportions of training, validation and test subjects.
  split: [249, 42, 78]

  # See docs/models.md.
  model:
    # A MONAI bundle or an nnU-Net v2 results folder, which supplies most of the keys below.
    folder:
    # Of an nnU-Net: the folds to use (empty: all), and its own averaging over flips.
    folds:
    mirroring: true
    # Let a folder's config run code of its own.
    trust_code: false

    # file.py:function or module:function, giving an nn.Module that returns logits, and its
    # keyword arguments. Empty: the built-in U-Net.
    factory:
    arguments:
    # A state dict, checkpoint, safetensors file or torch.export archive, or a list for an
    # ensemble. Empty: train.
    weights:
    # Which weights to take from a checkpoint that holds several sets.
    weights_key:
    # sigmoid (a channel for each region), softmax (one for each label), or none. Empty: sigmoid.
    activation:
    # The names of the channels, in order. Empty: as `modalities` and `labels` have them.
    inputs:
    outputs:
    # Which output is the final prediction, from 0, if the network returns several at full size.
    output_index:
    # zscore, none, {clip: [low, high]} or file.py:function. Empty: zscore, which CT must state.
    preprocess:
    # The modalities that are in Hounsfield units. Empty: those named ct.
    ct:
    # Millimetres to resample to, such as [1.5, 1.5, 2].
    spacing:
    # A sliding window, such as [96, 96, 96]. Empty: only for very large scans or outputs.
    window:
    # Scans are turned to this for the network, and maps are turned back. Empty: LPS, or as the
    # folder's own tool would.
    orientation:
    # Scans are padded until each side is a multiple of this.
    pad_to: 16
    # Put filter dropout after each hidden convolution, for a network that has none.
    insert_dropout: false
    # auto: 16-bit convolutions where the processor has them. float32: slower, and plain.
    precision: auto

  training:
    # Empty: enough for the data and the device.
    steps:

  # auto: a GPU where there is one, and an error if it is unusable. cuda insists on one. cpu uses
  # none, and asks a cluster for none. See docs/clusters.md.
  device: auto

  samples: 50
  # Those that are compared across cases. Also: predictive_entropy, mutual_information.
  measures: [entropy, variance]

  trust:
    # The correlation between two seeds' maps that a case should reach.
    repeatability: 0.9
    # A segmentation below this Dice counts as a failure. A subject's light is green only where
    # held-out subjects bound the share of failures by `max_error`, with this confidence.
    good_dice: 0.7
    max_error: 0.2
    confidence: 0.9

  # Optional: put each sampled contour of one region through a saved radiomics model.json.
  # See docs/contours.md.
  contours:
    model:
    region: core
    modality: t1ce
    case: combined_low

  # The paper's 14. A list of your own replaces this one.
  cases:
    - {name: dropout_03, dropout: 0.03}
    - {name: dropout_06, dropout: 0.06}
    - {name: dropout_09, dropout: 0.09}
    - {name: dropout_12, dropout: 0.12}
    - {name: dropout_15, dropout: 0.15}
    - {name: dropout_40, dropout: 0.40}
    - name: affine_low
      affine: {scales: [0.98, 1.02], degrees: 5, translation: 5}
    - name: ghosting_low
      ghosting: {intensity: [0, 0.15], num_ghosts: [2, 6], axis: 1}
    - name: bias_low
      bias_field: {coefficients: 0.2, order: 3}
    - name: combined_low
      affine: {scales: [0.98, 1.02], degrees: 5, translation: 5}
      ghosting: {intensity: [0, 0.15], num_ghosts: [2, 6], axis: 1}
      bias_field: {coefficients: 0.2, order: 3}
    - name: affine_high
      affine: {scales: [0.8, 1.2], degrees: 45, translation: 5}
    - name: ghosting_high
      ghosting: {intensity: [0.25, 0.75], num_ghosts: [2, 6], axis: 1}
    - name: bias_high
      bias_field: {coefficients: 0.8, order: 3}
    - name: combined_high
      affine: {scales: [0.8, 1.2], degrees: 45, translation: 5}
      ghosting: {intensity: [0.25, 0.75], num_ghosts: [2, 6], axis: 1}
      bias_field: {coefficients: 0.8, order: 3}

radiomics:
  # A table with a row for each patient: feature columns, or `image` and `mask` columns.
  data:
  id: id
  outcome: outcome
  # The outcome that means high risk, or a list of them. With more than two outcomes, list the
  # others as `negative`. Empty: 1 beside 0 or -1, true beside false, or yes beside no.
  positive:
  negative:
  # A second table that holds the outcome column, and its id column if that is named differently.
  outcomes:
  outcomes_id:
  # Names, or how many to choose on the training set.
  features: [sphericity, percentile_90]
  # The columns to choose from, such as ["original_*", age]. Empty: those named as image features.
  candidates:
  # Numbers that stand for a missing feature value, such as [-999]; [] says that there are none.
  missing_values:
  # A table of new patients, with no outcome.
  patients:
  # Proportions of training and test patients, unless the table has a `split` column.
  split: [100, 32]

  # For images: millimetres to resample to, such as [1, 1, 1]; the intensities to keep, such as
  # [-200, 300]; the structure to take from an RTSTRUCT, unless a `contour` column names it.
  spacing:
  intensity_range:
  contour:
  # What the images are, such as t1ce. `segmentation.contours` then refuses another modality.
  modality:

  # Optional: try so many perturbed contours of each mask, such as 20, moved by about this many
  # millimetres. See docs/contours.md.
  perturbations: 0
  perturbation_mm: 1

  # A distance to a class is the mean over this many of its nearest patients. The paper uses 1.
  neighbours: 1
  # Of the features in a distance: equal (the paper), model (by coefficient), or {feature: weight}.
  weights: equal
  # The paper's light: the percentiles at which it turns amber and red.
  distance_light: [50, 75]

  # The clinician's light is green only where cross-validation bounds the error by `max_error`,
  # with this confidence. A lower error or a higher confidence gives fewer greens.
  max_error: 0.2
  confidence: 0.9
  # It is red for a patient more isolated than this percentage of the training patients.
  empty_space: 97.5

  # How many patients get a printable page, new patients first.
  pages: 1000
  # Write the training patients' ids into model.json, and name the nearest on patients' pages.
  keep_ids: false

report:
  # false leaves out the viewer, the figures of maps and lesions' outlines. See docs/report.md.
  images: true
  # The most that report.html may weigh. More gives the viewer more slices and finer maps.
  megabytes: 30
