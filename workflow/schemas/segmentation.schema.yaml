$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  data: {title: the path of a folder or a sample sheet, type: [string, "null"]}
  modalities:
    title: a list of different names
    type: array
    minItems: 1
    uniqueItems: true
    items: {$ref: "#/$defs/name"}
  labels:
    title: "brats, brats2023, decathlon, or {region: [label values]} with names of letters, digits, - and _"
    anyOf:
      - enum: [null, brats, brats2023, decathlon]
      - type: object
        minProperties: 1
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties: {type: array, minItems: 1, items: {type: integer, minimum: 1}}
  split:
    title: three proportions (training, validation, test), the last above 0
    type: array
    minItems: 3
    maxItems: 3
    prefixItems:
      - {type: number, minimum: 0}
      - {type: number, minimum: 0}
      - {type: number, exclusiveMinimum: 0}
  model:
    type: object
    additionalProperties: false
    properties:
      factory:
        title: file.py:function or module:function
        type: [string, "null"]
        pattern: '^.+:\w+$'
      arguments: {title: "{name: value} for each of the factory's arguments", type: [object, "null"]}
      folder: {title: the path of a folder, type: [string, "null"]}
      folds:
        title: "a list of different folds, such as [0, 1] or [all]"
        type: [array, "null"]
        uniqueItems: true
        items: {title: a fold's number or all, anyOf: [{type: integer, minimum: 0}, {const: all}]}
      mirroring: {title: true or false, type: boolean}
      trust_code: {title: true or false, type: boolean}
      weights:
        title: a path, or a list of up to 100 paths
        type: [string, array, "null"]
        maxItems: 100
        items: {type: string}
      weights_key: {title: a key of the checkpoint, type: [string, "null"]}
      activation: {title: "sigmoid, softmax or none", enum: [null, sigmoid, softmax, none]}
      inputs: {title: a list of modalities, type: [array, "null"], items: {$ref: "#/$defs/name"}}
      ct: {title: a list of modalities, type: [array, "null"], items: {$ref: "#/$defs/name"}}
      outputs:
        title: a list with a name or a label value for each channel
        type: [array, "null"]
        items: {type: [string, integer]}
      output_index: {title: "a whole number, 0 or more", type: [integer, "null"], minimum: 0}
      preprocess:
        title: "zscore, none, {clip: [low, high]}, file.py:function or module:function"
        anyOf:
          - enum: [null, zscore, none]
          - {type: string, pattern: '^.+:\w+$'}
          - type: object
            additionalProperties: false
            required: [clip]
            properties: {clip: {$ref: "#/$defs/pair"}}
      spacing:
        title: three sizes in millimetres
        type: [array, "null"]
        minItems: 3
        maxItems: 3
        items: {type: number, exclusiveMinimum: 0}
      window:
        title: three sides in voxels
        type: [array, "null"]
        minItems: 3
        maxItems: 3
        items: {type: integer, minimum: 1, maximum: 1024}
      orientation:
        title: three letters such as LPS or RAS, one for each axis
        type: [string, "null"]
        pattern: "^(?=.*[LR])(?=.*[PA])(?=.*[IS])[A-Z]{3}$"
      pad_to: {title: a whole number from 1 to 256, type: integer, minimum: 1, maximum: 256}
      insert_dropout: {title: true or false, type: boolean}
      precision: {title: auto or float32, enum: [auto, float32]}
  training:
    type: object
    additionalProperties: false
    properties:
      steps: {title: a whole number above 0, type: [integer, "null"], minimum: 1}
  device: {title: "auto, cpu or cuda", enum: [auto, cpu, cuda]}
  samples: {title: "a whole number from 2 to 30,000", type: integer, minimum: 2, maximum: 30000}
  measures:
    title: a list of different measures that includes entropy, which defines the mask
    type: array
    uniqueItems: true
    contains: {const: entropy}
    items: {enum: [entropy, variance, predictive_entropy, mutual_information]}
  trust:
    type: object
    additionalProperties: false
    properties:
      repeatability: {$ref: "#/$defs/share"}
      good_dice: {$ref: "#/$defs/share"}
      max_error: {$ref: "#/$defs/share"}
      confidence: {$ref: "#/$defs/share"}
  contours:
    type: object
    additionalProperties: false
    properties:
      model: {title: the path of a model.json, type: [string, "null"]}
      region: {$ref: "#/$defs/name"}
      modality: {$ref: "#/$defs/name"}
      case: {$ref: "#/$defs/name"}
  cases:
    type: array
    minItems: 1
    maxItems: 100
    items:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/$defs/name"}
        dropout: {title: a probability below 1, type: number, minimum: 0, exclusiveMaximum: 1}
        ensemble: {title: "true, or left out", const: true}
        affine:
          type: object
          additionalProperties: false
          properties:
            scales:
              title: "[low, high] from 0.1 to 10, or one number x up to 0.9 for 1 ± x"
              anyOf:
                - {type: number, minimum: 0, maximum: 0.9}
                - {$ref: "#/$defs/pair", items: {minimum: 0.1, maximum: 10}}
            degrees: {$ref: "#/$defs/symmetric"}
            translation: {$ref: "#/$defs/symmetric"}
        ghosting:
          type: object
          additionalProperties: false
          required: [intensity]
          properties:
            intensity:
              title: "[low, high] from 0 to 1, or one number x for 0 to x"
              anyOf:
                - {type: number, minimum: 0, maximum: 1}
                - {$ref: "#/$defs/pair", items: {minimum: 0, maximum: 1}}
            num_ghosts:
              title: "[low, high] of whole numbers above 0, or one such number"
              anyOf:
                - {type: integer, minimum: 1}
                - {$ref: "#/$defs/pair", items: {type: integer, minimum: 1}}
            axis: {title: "0, 1 or 2", enum: [0, 1, 2]}
        bias_field:
          type: object
          additionalProperties: false
          required: [coefficients]
          properties:
            coefficients: {$ref: "#/$defs/symmetric"}
            order: {title: a whole number from 0 to 10, type: integer, minimum: 0, maximum: 10}
        flip:
          type: object
          additionalProperties: false
          properties:
            axes:
              title: "LR, AP, SI, 0, 1 or 2, or a list of them"
              anyOf:
                - &axis {enum: [LR, RL, AP, PA, SI, IS, 0, 1, 2]}
                - {type: array, minItems: 1, items: *axis}
            probability: {title: a probability, type: number, minimum: 0, maximum: 1}
        gamma:
          type: object
          additionalProperties: false
          required: [log_gamma]
          properties:
            log_gamma:
              title: "[low, high] from -3 to 3, or one number x for ± x"
              anyOf:
                - {type: number, minimum: 0, maximum: 3}
                - {$ref: "#/$defs/pair", items: {minimum: -3, maximum: 3}}
        noise:
          type: object
          additionalProperties: false
          required: [std]
          properties:
            std:
              title: >-
                [low, high] from 0 to 10, or one number x for 0 to x,
                as a share of the scan's own standard deviation
              anyOf:
                - {type: number, minimum: 0, maximum: 10}
                - {$ref: "#/$defs/pair", items: {minimum: 0, maximum: 10}}
        torchio:
          title: "a transform such as {name: RandomMotion, degrees: 5}, or a list of them"
          anyOf:
            - &transform {type: object, required: [name], properties: {name: {type: string}}}
            - {type: array, minItems: 1, items: *transform}
$defs:
  name:
    title: a name of letters, digits, - and _
    type: string
    pattern: '^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$'
  share: {title: a number between 0 and 1, type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  pair: {type: array, minItems: 2, maxItems: 2, items: {type: number}}
  symmetric:
    title: "[low, high], or one number x for ± x"
    anyOf:
      - {type: number, minimum: 0}
      - {$ref: "#/$defs/pair"}
