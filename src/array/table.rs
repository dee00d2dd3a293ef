//! The macro that turns one row of a table into a method of `DynArray` and of its typed faces.

/// A table starts with the names by which its rows call the array and the [`Origin`], then lists
/// each face that gets the methods, with the face of their results. A row is
///
/// ```text
/// fn name<BoundOnT>[operands](arguments) -> ResultElement { logic on DynArray }
/// ```
///
/// Operands are arrays or numbers, and reach the logic as `DynArray`s. The logic runs under
/// `#[track_caller]`, so the operators and methods that it calls outside closures blame the user's
/// line too.
///
/// [`Origin`]: crate::types::Origin
macro_rules! methods {
    (|$this:ident, $at:ident| for $($face:ident -> $result:ident),+: $rows:tt) => {
        methods!(@dynamic $this $at $rows);
        $(methods!(@typed $face $result $rows);)+
    };
    (@dynamic $this:ident $at:ident {$(
        $(#[$meta:meta])*
        fn $name:ident<$bound:ident>$([$($operand:ident),+])?($($arg:ident: $type:ty),*)
            -> $element:ty $logic:block
    )*}) => {
        impl $crate::array::DynArray {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name(&self, $($($operand: impl Into<Self>,)+)? $($arg: $type),*) -> Self {
                $($(let $operand: Self = $operand.into();)+)?
                #[allow(unused_variables, reason = "logic made of other methods needs no origin")]
                let $at = $crate::types::Origin::here(stringify!($name));
                let $this = self;
                $logic
            }
        )*}
    };
    (@typed $face:ident $result:ident {$(
        $(#[$meta:meta])*
        fn $name:ident<$bound:ident>$([$($operand:ident),+])?($($arg:ident: $type:ty),*)
            -> $element:ty $logic:block
    )*}) => {
        impl<T: $crate::types::Element> $crate::array::$face<T> {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name(
                &self,
                $($($operand: methods!(@operand $face T),)+)?
                $($arg: $type),*
            ) -> $crate::array::$result<$element>
            where
                T: $bound,
            {
                $crate::array::typed::sealed::Face::wrap(self.0.$name($($($operand,)+)? $($arg),*))
            }
        )*}
    };
    (@operand LazyArray $T:ident) => { impl $crate::array::Operand<$T> };
    (@operand Scalar $T:ident) => {
        impl $crate::array::Operand<$T, WithScalar = $crate::array::Scalar<$T>>
    };
}
pub(crate) use methods;
