//! What to write instead of the everyday names that a program lacks.

/// Names split by spaces, and the remedy.
type Remedies = &'static [(&'static str, &'static str)];

pub(super) const GLOBAL: Remedies = &[
    ("print display", "the last expression is printed, and a tuple prints several"),
    ("plt", "end with the array, and draw it with -o FILE.png"),
    ("tifffile imread load", "open(PATH) reads any array, and a pattern joins many files"),
    ("imwrite imsave save", "end with the array, and save it with -o FILE"),
    ("glob", "a path may be a pattern, as in read_csv(\"logs/*.csv\")"),
    ("re", "write flags in the pattern, as in \"(?i)bot\", or give case=False"),
    ("polyfit", "an array with a coordinate has x.polyfit(\"time\", 1)"),
    ("regionprops find_objects", "regionprops_table(labels, image, properties) gives a table"),
];

pub(super) const OF_ARRAYS: Remedies = &[
    ("plot", "end with the array, and draw it with -o FILE.png"),
    ("chunk", "work is cut to fit --memory, and x.rechunk(shape) sets the chunks to save"),
    ("interp", "x.sel(lat=10.3, method=\"nearest\") takes the closest value"),
    ("loc", "write x.sel(time=\"2007\")"),
    ("to_series to_pandas to_csv", "x.to_dataframe() makes a table"),
];

pub(super) const OF_TABLES: Remedies = &[
    ("query", "write a mask, as in df[(df.a > 0) & (df.b == \"x\")]"),
    ("apply applymap pipe", "there are no functions; use operators, np.where, .str and .dt"),
    ("info", "see df.dtypes and df.count(), or run `ndtile info`"),
    ("join", "write df.merge(other, on=\"key\", how=\"left\")"),
    ("rank", "sort_values(...) and then groupby(...).cumcount() number the rows"),
    ("idxmax idxmin", "write df.sort_values(\"v\", ascending=False).groupby(\"key\").head(1)"),
    ("mode", "write value_counts().head(1)"),
    ("pivot", "write pivot_table(values, index, columns, aggfunc=\"first\")"),
    ("to_period", "group by dt.floor(\"D\"), or by pd.Grouper(key=\"time\", freq=\"MS\")"),
    ("isocalendar", "dt.strftime(\"%G-%V\") gives the year and the week"),
    ("plot", "end with a Series, and draw it with -o FILE.png"),
];

/// The end of a message about `name`, if it has a remedy.
pub(super) fn remedy(remedies: Remedies, name: &str) -> Option<String> {
    let row = remedies.iter().find(|(names, _)| names.split(' ').any(|it| it == name))?;
    Some(format!("; {}", row.1))
}
