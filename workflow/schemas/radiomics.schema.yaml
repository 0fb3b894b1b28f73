$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  data: {$ref: "#/$defs/table"}
  id: {$ref: "#/$defs/column"}
  outcome: {$ref: "#/$defs/column"}
  positive:
    title: an outcome value, or a list of them
    type: [string, number, boolean, array, "null"]
    minItems: 1
    items: {type: [string, number, boolean]}
  negative:
    title: an outcome value, or a list of them
    type: [string, number, boolean, array, "null"]
    items: {type: [string, number, boolean]}
  outcomes: {$ref: "#/$defs/table"}
  outcomes_id: {title: the name of a column, type: [string, "null"]}
  features:
    title: a list of 1 to 100 different names, or how many to choose (1 to 100)
    type: [array, integer]
    minimum: 1
    maximum: 100
    minItems: 1
    maxItems: 100
    uniqueItems: true
    items: {$ref: "#/$defs/column"}
  candidates:
    title: a list of column names, in which * stands for any text
    type: [array, "null"]
    minItems: 1
    items: {$ref: "#/$defs/column"}
  missing_values:
    title: a list of numbers, such as [-999]
    type: [array, "null"]
    items: {title: a number, type: number}
  patients: {$ref: "#/$defs/table"}
  split:
    title: two proportions (training, test)
    type: array
    minItems: 2
    maxItems: 2
    prefixItems:
      - {title: a number above 0, type: number, exclusiveMinimum: 0}
      - {title: "a number, 0 or more", type: number, minimum: 0}
  spacing:
    title: three lengths in millimetres, such as [1, 1, 1]
    type: [array, "null"]
    minItems: 3
    maxItems: 3
    items: {title: a length above 0, type: number, exclusiveMinimum: 0}
  intensity_range:
    title: "[low, high]"
    type: [array, "null"]
    minItems: 2
    maxItems: 2
    items: {title: a number, type: number}
  contour: {title: the name of a structure, type: [string, "null"]}
  modality: {title: "a name, such as t1ce", type: [string, "null"]}
  perturbations: {title: "a whole number from 0 to 1,000", type: integer, minimum: 0, maximum: 1000}
  perturbation_mm:
    title: a length in millimetres, above 0 and at most 10
    type: number
    exclusiveMinimum: 0
    maximum: 10
  neighbours: {title: a whole number from 1 to 100, type: integer, minimum: 1, maximum: 100}
  weights:
    title: "equal, model, or {feature: a weight above 0}"
    anyOf:
      - enum: [equal, model]
      - type: object
        additionalProperties: {type: number, exclusiveMinimum: 0, maximum: 1000000}
  distance_light:
    title: two percentiles, such as [50, 75]
    type: array
    minItems: 2
    maxItems: 2
    items: {title: a percentile from 0 to 100, type: number, minimum: 0, maximum: 100}
  max_error:
    title: a fraction above 0 and at most 0.4, such as 0.2 for 20%
    type: number
    exclusiveMinimum: 0
    maximum: 0.4
  confidence:
    title: a fraction from 0.5 to below 1, such as 0.9
    type: number
    minimum: 0.5
    exclusiveMaximum: 1
  empty_space: {title: a percentile from 50 to 100, type: number, minimum: 50, maximum: 100}
  pages: {title: "a whole number, 0 or more", type: integer, minimum: 0}
  keep_ids: {title: true or false, type: boolean}
$defs:
  table: {title: the path of a table, type: [string, "null"]}
  column:
    title: the name of a column (in quotation marks, if it looks like a number)
    type: string
    minLength: 1
