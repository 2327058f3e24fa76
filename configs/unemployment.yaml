# A time series, with a comparison of models and predictions. The last prediction lies outside the data.
title: Growth and unemployment in the United States, 1959 to 2009
data: data/us_economy.csv
columns:
  unemployment_change: {label: Jobless-rate change, unit: points}
  growth: {label: GDP growth, unit: '%', per: 1}
  previous_growth: {label: Prior-quarter growth, unit: '%', per: 1}
  inflation: {label: Inflation, unit: '%'}
  quarter: {label: Quarter}
model:
  response: unemployment_change
  predictors: [growth, previous_growth]
  time: quarter
compare:
  This quarter only: unemployment_change ~ growth
  With inflation: unemployment_change ~ growth + previous_growth + inflation
predict:
  - {growth: 1, previous_growth: 0.8}
  - {growth: 0, previous_growth: 0.5}
  - {growth: -1, previous_growth: -1}
  - {growth: -8, previous_growth: -1}
