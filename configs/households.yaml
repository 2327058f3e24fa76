# One predictor. The checks find a fault in this model, and the report tries the mends.
title: Income and food spending in Belgian households
data: data/households.csv
columns:
  food: {label: Food spending, unit: francs}
  income: {label: Income, unit: francs, per: 100}
model:
  response: food
  predictors: [income]
