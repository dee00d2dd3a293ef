//! Draws a program: sources, steps that each build on earlier values, and outputs.

use std::fmt::{Display, Write};
use std::path::PathBuf;

use ndarray::{ArrayD, SliceInfoElem};
use ndtile::Result;
use ndtile::prelude::*;
use tempfile::TempDir;

use super::draw::Draw;
use super::lanes;
use super::term::{Eager, Term, joint_shape};
use crate::sources::FILE_NAMES;

const DTYPES: [DType; 8] = {
    use DType::*;
    [Bool, U8, I16, I32, F32, F64, F64, F64]
};
const MIB: usize = 1 << 20;

pub struct Program {
    draw: Draw,
    large: bool,
    /// The smallest memory limit that the program runs under, in bytes.
    limit: usize,
    terms: Vec<Term>,
    folder: TempDir,
    /// The program as text, one value a line.
    pub listing: String,
}

/// The outputs that are computed into memory, and those that are saved.
type Outputs = (Vec<Term>, Vec<(Term, PathBuf)>);

impl Program {
    pub fn new(seed: u64, large: bool) -> Self {
        let mut draw = Draw(2 * seed + u64::from(large));
        let (limit, folder) = (draw.pick(&[2, 2, 3, 4, 8, 16]) * MIB, tempfile::tempdir().unwrap());
        Self { draw, large, limit, terms: Vec::new(), folder, listing: String::new() }
    }

    pub fn limits(&self) -> Vec<usize> {
        if self.large { vec![self.limit] } else { vec![self.limit, 1024 * MIB] }
    }

    pub fn generate(&mut self) -> Result<Outputs> {
        let shape = if self.large { self.draw.large_shape() } else { self.draw.tiny_shape() };
        self.source(&shape)?;
        for _ in 0..1 + self.draw.below(if self.large { 6 } else { 10 }) {
            let x = self.earlier();
            if self.draw.one_in(7) {
                // Another source that broadcasts against an earlier value.
                let mut shape = self.terms[x].shape().to_vec();
                if self.draw.one_in(3) {
                    self.draw.axes(shape.len()).into_iter().for_each(|axis| shape[axis] = 1);
                    shape.drain(..self.draw.below(shape.len() + 1) / 2);
                }
                let y = self.source(&shape)?;
                self.combine(x, y);
            } else {
                self.step(x);
            }
        }
        Ok(self.outputs())
    }

    fn push(&mut self, text: impl Display, term: Term) -> usize {
        let (name, shape) = (self.terms.len(), term.shape());
        writeln!(self.listing, "  v{name} = {text}  # {} {shape:?}", term.dtype).unwrap();
        self.terms.push(term);
        name
    }

    /// Usually the latest value, so that programs are deep as well as shared.
    fn earlier(&mut self) -> usize {
        let count = self.terms.len();
        if self.draw.one_in(3) { self.draw.below(count) } else { count - 1 }
    }

    fn most_elements(&self) -> usize {
        if self.large { 1_000_000 } else { 5_000 }
    }

    /// A value in random chunks, and a new path for it.
    fn file_for(&mut self, x: usize) -> (Term, PathBuf) {
        let term = self.terms[x].clone();
        let most = match self.large {
            true => self.limit / self.draw.pick(&[16, 32]) / size_of::<f64>(),
            false => term.eager.len() / self.draw.pick(&[1, 2, 4, 8]),
        };
        let chunk = self.draw.chunk(term.shape(), most);
        let format = usize::from(!self.draw.one_in(3)).min(FILE_NAMES.len() - 1);
        let name = format!("{}{}", self.listing.len(), FILE_NAMES[format]);
        writeln!(self.listing, "  v{x}.rechunk({chunk:?}).save({name})").unwrap();
        (term.seen_as(term.lazy.rechunk(chunk), |same| same), self.folder.path().join(name))
    }

    fn source(&mut self, shape: &[usize]) -> Result<usize> {
        let dtype = self.draw.pick(&DTYPES);
        let gaps = self.draw.one_in(4).then(|| self.draw.pick(&[2, 10, 5_000]));
        let draw = &mut self.draw;
        let eager = ArrayD::from_shape_simple_fn(shape, || match dtype {
            DType::Bool => draw.below(2) as f64,
            DType::U8 => draw.below(256) as f64,
            DType::I16 | DType::I32 => draw.below(201) as f64 - 100.0,
            _ if gaps.is_some_and(|n| draw.one_in(n)) => f64::NAN,
            _ => f64::from(draw.below(20_001) as f32 / 1000.0 - 10.0),
        });
        macro_rules! laid_out {
            ($convert:expr) => {{
                let array = draw.layout(eager.mapv($convert));
                (format!("ndarray(strides {:?})", array.strides()), DynArray::from_ndarray(array))
            }};
        }
        let (text, lazy) = match dtype {
            DType::Bool => laid_out!(|x| x != 0.0),
            DType::U8 => laid_out!(|x| x as u8),
            DType::I16 => laid_out!(|x| x as i16),
            DType::I32 => laid_out!(|x| x as i32),
            DType::F32 => laid_out!(|x| x as f32),
            _ => laid_out!(|x| x),
        };
        let x = self.push(text, Term::new(lazy, eager, dtype, 0.0).unwrap());
        if self.draw.one_in(4) == self.large {
            return Ok(x);
        }
        let (term, path) = self.file_for(x);
        let codec = self.draw.pick(&[Codec::None, Codec::BloscLz4]);
        term.lazy.save(&path).codec(codec).compute()?;
        let stored = term.seen_as(DynArray::open(path)?, |same| same);
        Ok(self.push(format!("that file, with {codec:?}"), stored))
    }

    fn step(&mut self, x: usize) -> Option<usize> {
        let term = self.terms[x].clone();
        match self.draw.below(24) {
            16.. => {
                let axis = self.draw.below(self.rank(x).max(1));
                (self.rank(x) > 0).then_some(())?;
                let (text, result) = lanes::draw(&mut self.draw, &term, axis)?;
                (result.eager.len() <= 2 * self.most_elements()).then_some(())?;
                let y = self.push(format!("v{x}.{text} along {axis}"), result);
                if self.draw.one_in(3) { self.combine(x, y) } else { Some(y) }
            }
            0 | 1 => {
                let op = self.draw.pick(Term::UNARY);
                Some(self.push(format!("v{x}: {op}"), term.unary(op)?))
            }
            2 => {
                let dtype = self.draw.pick(&DTYPES);
                Some(self.push(format!("v{x}.astype"), term.cast(dtype)?))
            }
            3 | 4 => {
                let y = self.draw.below(self.terms.len());
                self.combine(x, y)
            }
            5..=7 => self.view(x),
            8 | 9 => {
                let y = self.mirror(x);
                self.combine(x, y)
            }
            10 => self.stencil(x),
            14 | 15 => self.join(x),
            11 => {
                let keep = self.draw.one_in(3);
                self.reduce(x, keep)
            }
            _ => {
                let y = self.reduce(x, true)?;
                self.combine(x, y)
            }
        }
    }

    fn combine(&mut self, x: usize, y: usize) -> Option<usize> {
        let (x, y) = self.draw.pick(&[(x, y), (y, x)]);
        let (a, b, op) = (&self.terms[x], &self.terms[y], self.draw.pick(Term::BINARY));
        let elements: usize = joint_shape(a.shape(), b.shape())?.iter().product();
        (elements <= self.most_elements().max(a.eager.len())).then_some(())?;
        let term = a.binary(op, b)?;
        Some(self.push(format!("v{x} {op} v{y}"), term))
    }

    fn reduce(&mut self, x: usize, keep: bool) -> Option<usize> {
        let (op, axes) = (self.draw.pick(Term::REDUCTIONS), self.draw.axes(self.rank(x)));
        let term = self.terms[x].reduce(op, &axes, keep)?;
        Some(self.push(format!("v{x}.{op}({axes:?}, keepdims={keep})"), term))
    }

    fn rank(&self, x: usize) -> usize {
        self.terms[x].shape().len()
    }

    fn permute(&mut self, x: usize, order: Vec<usize>) -> usize {
        let term = &self.terms[x];
        let term =
            term.seen_as(term.lazy.permuted_axes(&order[..]), |a| a.permuted_axes(&order[..]));
        self.push(format!("v{x}.permuted_axes({order:?})"), term)
    }

    fn flip(&mut self, x: usize) -> usize {
        let (axes, term) = (self.draw.axes(self.rank(x)), &self.terms[x]);
        let term = term.seen_as(term.lazy.flip(&axes[..]), |mut eager| {
            axes.iter().for_each(|&axis| eager.invert_axis(Axis(axis)));
            eager
        });
        self.push(format!("v{x}.flip({axes:?})"), term)
    }

    fn slice(&mut self, x: usize, items: &[SliceInfoElem]) -> usize {
        let term = &self.terms[x];
        let term = term.seen_as(term.lazy.slice(items), |eager| eager.slice_move(items));
        let text = Vec::from_iter(items.iter().map(ToString::to_string)).join(", ");
        self.push(format!("v{x}.slice(s![{text}])"), term)
    }

    fn view(&mut self, x: usize) -> Option<usize> {
        let term = self.terms[x].clone();
        let mut shape = term.shape().to_vec();
        Some(match self.draw.below(6) {
            0 | 1 => {
                let order = self.draw.order(shape.len());
                self.permute(x, order)
            }
            2 => self.flip(x),
            3 => {
                shape
                    .iter_mut()
                    .filter(|len| **len == 1)
                    .for_each(|len| *len += self.draw.below(4));
                if shape.len() < 4 {
                    shape.insert(0, 1 + self.draw.below(3));
                }
                (shape.iter().product::<usize>() <= self.most_elements()).then_some(())?;
                let wide = |eager: Eager| eager.broadcast(&shape[..]).unwrap().to_shared();
                self.push(
                    format!("v{x}.broadcast"),
                    term.seen_as(term.lazy.broadcast(&shape[..]), wide),
                )
            }
            _ => {
                let mut items = Vec::from_iter(shape.iter().map(|&len| self.slice_item(len)));
                if shape.len() < 4 && self.draw.one_in(4) {
                    items.insert(self.draw.below(shape.len() + 1), NewAxis.into());
                }
                self.slice(x, &items)
            }
        })
    }

    fn slice_item(&mut self, len: usize) -> SliceInfoElem {
        if len > 0 && self.draw.one_in(8) {
            return SliceInfoElem::Index(self.draw.below(2 * len) as isize - len as isize);
        }
        let reach = if self.draw.one_in(8) { len } else { len / 4 };
        let (start, end) = (self.draw.below(reach + 1), len - self.draw.below(reach + 1));
        let step = self.draw.pick(&[1, 1, 1, 1, -1, 2, -2, 3, 7]);
        SliceInfoElem::Slice { start: start as isize, end: Some(end as isize), step }
    }

    /// A view of the same shape, as in `x + x.T` and `x * x[::-1]`.
    fn mirror(&mut self, x: usize) -> usize {
        let shape = self.terms[x].shape();
        let pairs = (0..shape.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let pairs = Vec::from_iter(pairs.filter(|&(a, b)| shape[a] == shape[b]));
        if pairs.is_empty() || self.draw.one_in(4) {
            return self.flip(x);
        }
        let ((a, b), mut order) = (self.draw.pick(&pairs), Vec::from_iter(0..shape.len()));
        order.swap(a, b);
        self.permute(x, order)
    }

    /// Combines two to four windows of one shape, each shifted a little.
    fn stencil(&mut self, x: usize) -> Option<usize> {
        let shape = self.terms[x].shape().to_vec();
        let halo = Vec::from_iter(shape.iter().map(|&len| self.draw.below(len.clamp(1, 4))));
        let window = |program: &mut Self| {
            let item = |(len, &halo): (&usize, &usize)| {
                let start = program.draw.below(halo + 1);
                SliceInfoElem::from(start..start + len - halo)
            };
            let items = Vec::from_iter(shape.iter().zip(&halo).map(item));
            program.slice(x, &items)
        };
        let mut total = window(self);
        for _ in 0..1 + self.draw.below(3) {
            let next = window(self);
            total = self.combine(total, next)?;
        }
        Some(total)
    }

    /// Concatenates or stacks a value with up to three of its mirrors, slices and look-alikes.
    fn join(&mut self, x: usize) -> Option<usize> {
        let shape = self.terms[x].shape().to_vec();
        let stacks = shape.is_empty() || shape.len() < 4 && self.draw.one_in(3);
        let (axis, mut pieces) = (self.draw.below(shape.len() + usize::from(stacks)), vec![x]);
        for _ in 0..self.draw.below(4) {
            let alike = (0..self.terms.len()).filter(|&y| self.terms[y].shape() == shape);
            let mut y = self.draw.pick(&Vec::from_iter(alike));
            if self.draw.one_in(3) {
                y = self.mirror(y);
            }
            if !stacks && self.draw.one_in(2) {
                let mut items = vec![SliceInfoElem::from(..); shape.len()];
                items[axis] = (self.draw.below(shape[axis] + 1)..).into();
                y = self.slice(y, &items);
            }
            pieces.insert(self.draw.below(pieces.len() + 1), y);
        }
        let terms = Vec::from_iter(pieces.iter().map(|&piece| &self.terms[piece]));
        let elements: usize = terms.iter().map(|term| term.eager.len()).sum();
        (elements <= 2 * self.most_elements()).then_some(())?;
        let term = Term::join(&terms, axis, stacks)?;
        Some(self.push(format!("join({pieces:?}, axis={axis}, stacks={stacks})"), term))
    }

    /// The last value and up to two others. Those that would crowd the limit are reduced or saved.
    fn outputs(&mut self) -> Outputs {
        let count = self.terms.len();
        let (mut kept, mut saved) = (Vec::new(), Vec::new());
        let chosen = [count - 1, self.draw.below(count), self.draw.below(count)];
        for &(mut x) in &chosen[..1 + self.draw.below(3)] {
            if self.draw.one_in(if self.large { 2 } else { 4 }) {
                x = self.reduce(x, false).unwrap_or(x);
            }
            let term = &self.terms[x];
            if term.eager.len() * term.dtype.size() > self.limit / 8 || self.draw.one_in(16) {
                saved.push(self.file_for(x));
            } else {
                writeln!(self.listing, "  v{x}.compute()").unwrap();
                kept.push(term.clone());
            }
        }
        (kept, saved)
    }
}
