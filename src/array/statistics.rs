//! Weighted means, covariance, correlation and fitted lines.

mod covariance;
mod paired;
mod weighted;
