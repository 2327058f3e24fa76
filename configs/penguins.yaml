# Several predictors, two of them categories.
title: What goes with a heavier penguin?
data: data/penguins.csv
columns:
  body_mass_g: {label: Body mass, unit: g}
  flipper_length_mm: {label: Flipper length, unit: mm, per: 10}
  bill_length_mm: {label: Bill length, unit: mm}
  bill_depth_mm: {label: Bill depth, unit: mm}
  species: {label: Species, reference: Adelie}
  sex: {label: Sex}
model:
  response: body_mass_g
  predictors: [flipper_length_mm, bill_length_mm, bill_depth_mm, species, sex]
