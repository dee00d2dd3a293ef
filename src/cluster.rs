//! Runs jobs on [Dask distributed](https://distributed.dask.org), which schedules, retries and
//! recovers from lost workers. `docs/cluster.md` is the guide.
//!
//! A **job** is a function from serialisable arguments to lazy values. Closures are not sent: every
//! worker runs this same binary, and calls the function again.
//!
//! ```no_run
//! use ndtile::cluster::{Cluster, Jobs};
//! use ndtile::prelude::*;
//!
//! fn spread(path: String) -> ndtile::Result<Scalar<f64>> {
//!     let x = LazyArray::<f64>::open(path)?;
//!     Ok((&x - x.mean_axis(0)).abs().max())
//! }
//!
//! fn main() -> ndtile::Result<()> {
//!     Jobs::new().job(spread).serve();
//!     let cluster = Cluster::connect("tcp://10.0.0.5:8786")?;
//!     println!("{}", cluster.run(spread, "era5.zarr".into())?);
//!     Ok(())
//! }
//! ```

mod bridge;
mod builder;
mod child;
mod driver;
mod jobs;
mod rehearsal;
mod stage;

pub use builder::ClusterBuilder;
pub use driver::Cluster;
pub use jobs::Jobs;
pub use rehearsal::rehearse;
