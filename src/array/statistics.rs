//! Weighted means, covariance and correlation.

mod covariance;
mod weighted;
