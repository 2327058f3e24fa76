# A batch: one report for each species, and an index that compares them.
title: Body mass of {group} penguins
data: data/penguins.csv
columns:
  body_mass_g: {label: Body mass, unit: g}
  flipper_length_mm: {label: Flipper length, unit: mm, per: 10}
  species: {label: Species}
  sex: {label: Sex}
model:
  response: body_mass_g
  predictors: [flipper_length_mm, sex]
split_by: species
