//! Tables through the binary. Expected values are pandas 3's; tests/interop compares many more.

use std::fs;

use super::Folder;

const SALES: &str = "shop,item,n,price\nb,pen,2,1.5\na,ink,1,\nb,ink,4,3.0\n,pen,8,0.1\n";

fn shop() -> Folder {
    let folder = Folder::new();
    fs::write(folder.0.path().join("sales.csv"), SALES).unwrap();
    folder
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.0.path().join(name)).unwrap()
}

#[test]
fn programs_give_pandas_rows() {
    let folder = shop();
    for (program, expected) in [
        ("df.groupby('shop').agg(s=('n', 'sum'))", "shop,s\na,1\nb,6\n,8\n"),
        ("df.groupby('shop', dropna=True, sort=False).n.max()", "shop,n\nb,4\na,1\n"),
        ("g = df.groupby('shop'); g.n.sum() / g.size()", "shop,\"0\"\na,1.0\nb,3.0\n,8.0\n"),
        ("df.groupby('shop').n.transform('sum')", "n\n6\n1\n6\n8\n"),
        ("(df.n > 1).groupby(df.item).prod()", "item,n\nink,0\npen,1\n"),
        ("df.groupby('item').n.prod()", "item,n\nink,4\npen,16\n"),
        ("df[['n', 'price']].tail(3).head(1).prod()", "column,\"0\"\nn,1.0\nprice,1.0\n"),
        (
            "g = df.groupby('item'); df.assign(a=g.n.diff(), b=g.shop.shift(-1), c=g.cumcount())[['a', 'b', 'c']]",
            "a,b,c\n,,0\n,b,0\n3,,1\n6,,1\n",
        ),
        ("b = df; df['n'] += 1; df.loc[df.n > 4, 'n'] = 0; b.n", "n\n3\n2\n0\n0\n"),
        ("df[df.price > 1].sort_values('n', ascending=False)[['item']]", "item\nink\npen\n"),
        (
            "df.merge(df.head(1), on='item').sort_values('n_x')[['n_x', 'n_y']]",
            "n_x,n_y\n2,2\n8,2\n",
        ),
        ("df.item.str.upper().value_counts()", "item,count\nPEN,2\nINK,2\n"),
        ("df.isna().sum()", "column,\"0\"\nshop,1\nitem,0\nn,0\nprice,1\n"),
        ("df[['item', 'n']].max()", "column,\"0\"\nitem,pen\nn,\"8\"\n"),
        ("arange(4)[::2]", "\"0\"\n0\n2\n"),
    ] {
        folder.succeeds(&["eval", program, "df=sales.csv", "-o", "out.csv", "--overwrite"]);
        assert_eq!(read(&folder, "out.csv"), expected, "{program}");
    }
}

#[test]
fn scalars_print_in_full_and_long_tables_by_their_start() {
    let eval = |program| shop().succeeds(&["eval", program, "df=sales.csv"]);
    assert_eq!(
        eval("df.price.sum() / 3, len(df), df.shop.max(), ones(2).sum()"),
        "1.5333333333333332\n4\nb\n2.0\n"
    );
    assert_eq!(eval("df.shape"), "(4, 4)\n");
    assert_eq!(eval("df.n[:2]"), "    n\nint64\n    2\n    1\n[2 rows x 1 column]\n");
    assert!(eval("pd.Series(arange(60))").ends_with("59\n[60 rows x 1 column]\n"));
    assert!(eval("pd.Series(arange(61))").ends_with("9\n  ...\n[over 60 rows x 1 column]\n"));
}

#[test]
fn what_would_differ_from_pandas_is_refused() {
    for (program, message) in [
        ("df['m']", "column 3: "),
        ("df.prise", "did you mean `price`?"),
        ("df.n + df.sort_values('n').n", "no index to line them up by"),
        ("df[df.n > 1].reset_index(drop=True).n + df.n", "no index to line them up by"),
        ("df[['n']] - df.n", "along the columns"),
        ("df.reset_index()", "drop=True"),
        ("df.n[0]", "there is no index"),
        ("df['x'] = [1, 2]; df", "2 values do not fit 4 rows"),
        ("df[df.n]", "a mask is of bool"),
        ("df[(df.n > 1) and (df.n < 5)]", "use `&`"),
        ("df.resample('7min', on='n')", "do not divide a day"),
        ("df.to_csv('sales.csv')", "overwrite"),
        ("df.to_csv('sales.zip')", "not written as .zip"),
    ] {
        let error = shop().fails(1, &["eval", program, "df=sales.csv"]);
        assert!(error.contains(message), "{program}: {error}");
    }
}

#[test]
fn tables_convert_and_describe_themselves() {
    let folder = shop();
    folder.succeeds(&["convert", "sales.csv", "sales.parquet", "--codec", "zstd"]);
    assert_eq!(
        folder.succeeds(&["info", "sales.parquet"]),
        "4 rows, 4 columns\ncolumn  type\nshop    str\nitem    str\nn       int64\nprice   float64\n"
    );
    folder.succeeds(&["convert", "sales.parquet", "back.csv"]);
    assert_eq!(read(&folder, "back.csv"), SALES);
    folder.succeeds(&["convert", "sales.csv", "parts.parquet", "--partition-by", "item"]);
    assert!(folder.0.path().join("parts.parquet/item=ink").is_dir());
    folder.succeeds(&[
        "eval",
        "df[['n', 'price']], df.n",
        "df=sales.csv",
        "-o",
        "x.npy",
        "-o",
        "n.jsonl",
    ]);
    assert_eq!(
        folder.succeeds(&["eval", "x[2].sum(), y.n.sum()", "x=x.npy", "y=n.jsonl"]),
        "7.0\n15\n"
    );

    let files = folder.files();
    let error = folder.fails(2, &["convert", "sales.csv", "new.csv", "--shards", "2"]);
    assert!(error.contains("--shards is for an array"), "{error}");
    folder.succeeds(&["eval", "df.persist().to_csv('new.csv')", "df=sales.csv", "--explain"]);
    assert_eq!(folder.files(), files);
}

#[test]
fn a_column_that_shows_late_is_kept() {
    let folder = Folder::new();
    let lines = "{\"a\":1}\n".repeat(400_000) + "{\"a\":2,\"late\":5}\n";
    fs::write(folder.0.path().join("rows.jsonl"), lines).unwrap();
    for program in ["df[df.a > 1]", "df.assign(a=df.a)[-1:]"] {
        folder.succeeds(&["eval", program, "df=rows.jsonl", "-o", "out.csv", "--overwrite"]);
        assert_eq!(read(&folder, "out.csv"), "a,late\n2,5\n");
    }
}

#[test]
fn a_choice_by_type_sees_late_values() {
    let folder = Folder::new();
    let usual = "1,,2024-01-01 10:00\n".repeat(20_000);
    fs::write(folder.0.path().join("rows.csv"), format!("a,b,t\n{usual}x,1.26,?\n")).unwrap();
    for (program, expected) in [
        ("df.a.isin(['x']).sum()", "1"),
        ("df.a.replace('x', 'y').max()", "y"),
        ("pd.to_numeric(df.a, errors='coerce').count()", "20000"),
        ("pd.to_datetime(df.t, errors='coerce').count()", "20000"),
        ("df.a.astype(bool).sum()", "20001"),
        ("df.select_dtypes('number').columns", "['b']"),
        ("df.describe().columns", "['b']"),
        ("df.round(1).b.max()", "1.3"),
    ] {
        let printed = folder.succeeds(&["eval", program, "df=rows.csv"]);
        assert_eq!(printed.trim(), expected, "{program}");
    }
}

#[test]
fn intervals_have_their_first_and_last_by_time() {
    let folder = Folder::new();
    let rows = "t,v\n2024-01-20,1\n2024-01-31,2\n2024-01-05,3\n2024-01-09,4\n";
    fs::write(folder.0.path().join("t.csv"), rows).unwrap();
    let eval = |program| folder.succeeds(&["eval", program, "df=t.csv"]);
    assert_eq!(
        eval("r = df.resample('MS', on='t').v; r.first().item(), r.last().item()"),
        "(3, 2)\n"
    );
    assert_eq!(eval("df.t.max() - df.t.min()"), "26 days 00:00:00\n");
    let spelled = "(-pd.Series([1.5]) * pd.Timedelta('1s')).astype(str).item()";
    assert_eq!(eval(spelled), "-1 days +23:59:58.500000\n");
}

#[test]
fn columns_from_groups_keep_the_order_of_the_rows_at_any_limit() {
    let (folder, rows) = (Folder::new(), 24_000);
    // One row in seven has the null key.
    let key = |row: usize| (!row.is_multiple_of(7)).then_some(row * 7919 % 5003);
    let cell = |number: Option<usize>| number.map_or(String::new(), |it| it.to_string());
    let lines = (0..rows).map(|row| format!("{},{row},w{row}\n", cell(key(row))));
    fs::write(folder.0.path().join("t.csv"), "k,n,word\n".to_owned() + &String::from_iter(lines))
        .unwrap();
    let mut groups = std::collections::HashMap::<_, Vec<usize>>::new();
    (0..rows).for_each(|row| groups.entry(key(row)).or_default().push(row));
    let expected = (0..rows).map(|row| {
        let group = &groups[&key(row)];
        let at = group.binary_search(&row).unwrap();
        let earlier = |lag| at.checked_sub(lag).map(|at| group[at]);
        let word = earlier(1).map_or(String::new(), |row| format!("w{row}"));
        let (before, next) = (cell(earlier(2)), cell(group.get(at + 1).copied()));
        format!("{at},{before},{next},{word},{}\n", group[group.len() - 1])
    });
    let expected = "a,b,c,d,e\n".to_owned() + &String::from_iter(expected);
    let program = "g = t.groupby('k'); t.assign(a=g.cumcount(), b=g.n.shift(2), c=g.n.shift(-1), \
                   d=g.word.shift(), e=g.n.transform('max'))[['a', 'b', 'c', 'd', 'e']]";
    for memory in ["2MiB", "1GiB"] {
        let output = ["-o", "out.csv", "--overwrite", "--memory", memory];
        folder.succeeds(&[&["eval", program, "t=t.csv"], &output[..]].concat());
        assert!(read(&folder, "out.csv") == expected, "{memory}");
    }
}
