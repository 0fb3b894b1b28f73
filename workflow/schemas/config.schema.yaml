# A `title` finishes the sentence "`key` must be ...", in the message for a wrong value.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  seed: {title: "a whole number, 0 or more", type: integer, minimum: 0}
  segmentation: {$ref: segmentation.schema.yaml}
  radiomics: {$ref: radiomics.schema.yaml}
  report:
    type: object
    additionalProperties: false
    properties:
      images: {title: true or false, type: boolean}
      megabytes: {title: a number from 10 to 500, type: number, minimum: 10, maximum: 500}
