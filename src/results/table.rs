//! Structs as the rows of a data frame: a field is a typed column, and a number that is not finite is a null.

use std::sync::Arc;

use polars::prelude::*;

use crate::reference::verdict::Outcome;

pub trait Cell: Sized {
    fn series(cells: &[Option<&Self>]) -> Series;
    fn cells(series: &Series) -> PolarsResult<Vec<Option<Self>>>;
    /// What a null stands for.
    fn null() -> Option<Self> {
        None
    }
}

macro_rules! scalar {
    ($kind:ty, $chunked:ty, $view:ident, $write:expr, $read:expr $(, $null:expr)?) => {
        impl Cell for $kind {
            fn series(cells: &[Option<&Self>]) -> Series {
                cells.iter().map(|cell| cell.and_then($write)).collect::<$chunked>().into_series()
            }
            fn cells(series: &Series) -> PolarsResult<Vec<Option<Self>>> {
                Ok(series.$view()?.iter().map(|cell| cell.and_then($read)).collect())
            }
            $(fn null() -> Option<Self> { Some($null) })?
        }
    };
}
scalar!(f64, Float64Chunked, f64, |value| value.is_finite().then_some(*value), Some, f64::NAN);
scalar!(u64, Int64Chunked, i64, |value| i64::try_from(*value).ok(), |value| u64::try_from(value).ok());
scalar!(bool, BooleanChunked, bool, |value| Some(*value), Some);
scalar!(String, StringChunked, str, |text| Some(text.as_str()), |text| Some(text.into()));
scalar!(Outcome, StringChunked, str, |outcome| Some(outcome.name()), Outcome::named);

impl<T: Cell> Cell for Option<T> {
    fn series(cells: &[Option<&Self>]) -> Series {
        T::series(&cells.iter().map(|cell| cell.and_then(Option::as_ref)).collect::<Vec<_>>())
    }
    fn cells(series: &Series) -> PolarsResult<Vec<Option<Self>>> {
        Ok(T::cells(series)?.into_iter().map(Some).collect())
    }
}

trait Item: Cell {
    fn lists<'a>(lists: impl ExactSizeIterator<Item = Option<&'a [Self]>>) -> Series
    where
        Self: 'a;
}

impl Item for f64 {
    fn lists<'a>(lists: impl ExactSizeIterator<Item = Option<&'a [Self]>>) -> Series {
        let mut builder =
            ListPrimitiveChunkedBuilder::<Float64Type>::new("".into(), lists.len(), lists.len(), DataType::Float64);
        for list in lists {
            match list {
                Some(values) => builder.append_iter(values.iter().map(|value| value.is_finite().then_some(*value))),
                None => builder.append_null(),
            }
        }
        builder.finish().into_series()
    }
}

impl Item for String {
    fn lists<'a>(lists: impl ExactSizeIterator<Item = Option<&'a [Self]>>) -> Series {
        let mut builder = ListStringChunkedBuilder::new("".into(), lists.len(), lists.len());
        for list in lists {
            match list {
                Some(texts) => builder.append_values_iter(texts.iter().map(String::as_str)),
                None => builder.append_null(),
            }
        }
        builder.finish().into_series()
    }
}

macro_rules! list {
    ($($kind:ty: $item:ty),*) => {$(
        impl Cell for $kind {
            fn series(cells: &[Option<&Self>]) -> Series {
                <$item>::lists(cells.iter().map(|cell| cell.map(|list| &list[..])))
            }
            fn cells(series: &Series) -> PolarsResult<Vec<Option<Self>>> {
                let items = |list: Option<Series>| list.map(|list| Ok(required::<$item>(&list)?.into())).transpose();
                series.list()?.series_iter().map(items).collect()
            }
        }
    )*};
}
list!(Vec<f64>: f64, Vec<String>: String, Arc<[String]>: String);

/// A column's values, none of which may be null unless the type has a meaning for that.
pub fn required<T: Cell>(series: &Series) -> PolarsResult<Vec<T>> {
    let gap = || polars_err!(ComputeError: "column `{}` has a null or an unknown value", series.name());
    T::cells(series)?.into_iter().map(|cell| cell.or_else(T::null).ok_or_else(gap)).collect()
}

pub fn column<'a, T: Cell + 'a>(name: &str, cells: impl Iterator<Item = &'a T>) -> Column {
    T::series(&cells.map(Some).collect::<Vec<_>>()).with_name(name.into()).into()
}

pub fn read<T: Cell>(frame: &DataFrame, name: &str) -> PolarsResult<std::vec::IntoIter<T>> {
    Ok(required(frame.column(name)?.as_materialized_series())?.into_iter())
}

pub trait Row: Sized {
    fn columns(rows: &[&Self]) -> Vec<Column>;
    fn rows(frame: &DataFrame) -> PolarsResult<Vec<Self>>;
}

/// Declares a struct and its [`Row`]. Fields after `+` have no column.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty,)* }
     $(+ { $($(#[$extra_about:meta])* $extra:ident: $extra_kind:ty,)* })?) => {
        $(#[$meta])*
        pub struct $name {
            $($(#[$about])* pub $field: $kind,)*
            $($($(#[$extra_about])* pub $extra: $extra_kind,)*)?
        }

        impl $crate::results::table::Row for $name {
            fn columns(rows: &[&Self]) -> Vec<polars::prelude::Column> {
                vec![$($crate::results::table::column(stringify!($field), rows.iter().map(|row| &row.$field))),*]
            }

            fn rows(frame: &polars::prelude::DataFrame) -> polars::prelude::PolarsResult<Vec<Self>> {
                $(let mut $field = $crate::results::table::read(frame, stringify!($field))?;)*
                Ok(std::iter::from_fn(|| Some(Self { $($field: $field.next()?,)* $($($extra: Default::default(),)*)? })).collect())
            }
        }
    };
}
pub(super) use row;
