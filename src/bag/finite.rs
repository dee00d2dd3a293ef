//! Finds the floats that JSON cannot hold, which serde_json would write as `null` and not tell of.

use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Result};

pub(super) fn check_finite(item: &(impl Serialize + ?Sized)) -> Result<()> {
    item.serialize(Finite)
}

/// A serialiser that writes nothing.
struct Finite;

/// Methods that take these types, and give this.
macro_rules! accept {
    ($value:tt: $type:ty => $($method:ident($($parameter:ty),*))*) => {$(
        fn $method(self, $(_: $parameter),*) -> Result<$type> {
            Ok($value)
        }
    )*};
}

/// Methods that take these types, and then a value to look into.
macro_rules! descend {
    ($receiver:ty => $($method:ident($($parameter:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $parameter,)* value: &T) -> Result<()> {
            check_finite(value)
        }
    )*};
}

macro_rules! compounds {
    ($($trait:ident { $($methods:tt)* })*) => {$(
        impl ser::$trait for Finite {
            type Ok = ();
            type Error = Error;

            descend!(&mut Self => $($methods)*);
            accept!((): () => end());
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}

impl ser::Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, value: f32) -> Result<()> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        match value.is_finite() {
            true => Ok(()),
            false => Err(Error::custom(format_args!(
                "an item holds {value}, which JSON lacks; map it to None or to text first"
            ))),
        }
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Result<()> {
        Ok(())
    }

    accept! { (): () =>
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    accept! { Self: Self =>
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&'static str, usize) serialize_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! { Self =>
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}
