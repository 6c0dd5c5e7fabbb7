//! The expressions of `len = ...`, in a form that has only what they may use.

use crate::errors::Errors;
use quote::ToTokens;
use std::fmt::{self, Display};
use syn::ext::IdentExt;
use syn::{BinOp, Expr, ExprLit, ExprPath, Lit, Member, Type};

/// The same as `Length::MAX_FIELDS` in gpucopy.
pub(crate) const MAX_FIELDS: usize = 8;

pub(crate) enum Length {
    Literal(i128),
    Field(Member),
    Constant(ExprPath),
    Parenthesized(Box<Length>),
    Cast(Box<Length>, Box<Type>),
    Binary(Box<Length>, Operator, Box<Length>),
}

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// The names that a lone identifier can mean.
pub(crate) struct Scope {
    pub fields: Vec<String>,
    pub const_parameters: Vec<String>,
}

impl Scope {
    /// A lower-case name counts as a field even if there is none, so that a slip is reported as one.
    fn means_field(&self, name: &String) -> bool {
        self.fields.contains(name) || !(self.const_parameters.contains(name) || name.contains(char::is_uppercase))
    }
}

impl Length {
    pub fn parse(expr: &Expr, scope: &Scope, errors: &mut Errors) -> Option<Self> {
        let mut inner = |expr| Self::parse(expr, scope, errors).map(Box::new);
        match expr {
            Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) if !literal.suffix().starts_with('f') => {
                let value = literal.base10_parse().ok();
                if value.is_none() {
                    errors.report(literal, "this length is too large", "lengths are worked out as `i128`");
                }
                value.map(Self::Literal)
            }
            Expr::Lit(literal) => {
                let fix = "write a whole number or an expression, without quotes, as in `len = width * height`";
                errors.report(literal, "a length must be an integer", fix);
                None
            }
            Expr::Path(path) => Some(match path.path.get_ident() {
                Some(name) if path.qself.is_none() && scope.means_field(&name.unraw().to_string()) => {
                    Self::Field(Member::Named(name.clone()))
                }
                _ => Self::Constant(path.clone()),
            }),
            Expr::Field(access) if matches!(&*access.base, Expr::Path(base) if base.path.is_ident("self")) => {
                Some(Self::Field(access.member.clone()))
            }
            Expr::Group(group) => inner(&group.expr).map(|length| match *length {
                Self::Binary(..) => Self::Parenthesized(length),
                single => single,
            }),
            Expr::Paren(paren) => inner(&paren.expr).map(Self::Parenthesized),
            Expr::Cast(cast) => Some(Self::Cast(inner(&cast.expr)?, cast.ty.clone())),
            Expr::Binary(binary) => {
                let (left, right) = (inner(&binary.left), inner(&binary.right));
                let operator = Operator::of(binary.op).or_else(|| unsupported(binary.op, errors));
                Some(Self::Binary(left?, operator?, right?))
            }
            other => unsupported(other, errors),
        }
    }

    /// The fields that it reads, each once, from left to right.
    pub fn fields(&self) -> Vec<&Member> {
        match self {
            Self::Literal(_) | Self::Constant(_) => Vec::new(),
            Self::Field(member) => vec![member],
            Self::Parenthesized(inner) | Self::Cast(inner, _) => inner.fields(),
            Self::Binary(left, _, right) => {
                let mut fields = left.fields();
                for member in right.fields() {
                    if !fields.iter().any(|known| name_of(known) == name_of(member)) {
                        fields.push(member);
                    }
                }
                fields
            }
        }
    }
}

fn unsupported<T>(at: impl ToTokens, errors: &mut Errors) -> Option<T> {
    errors.report(
        at,
        "a length can use only sibling fields, constants, integer literals, casts and `+ - * /`",
        "keep the result in a field or a `const`, and name that",
    );
    None
}

/// A field's name without `r#`, or its number.
pub(crate) fn name_of(member: &Member) -> String {
    match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

impl Operator {
    fn of(operator: BinOp) -> Option<Self> {
        match operator {
            BinOp::Add(_) => Some(Self::Add),
            BinOp::Sub(_) => Some(Self::Subtract),
            BinOp::Mul(_) => Some(Self::Multiply),
            BinOp::Div(_) => Some(Self::Divide),
            _ => None,
        }
    }

    fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
        }
    }
}

impl Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tight = |path: &dyn ToTokens| {
            let words = path.to_token_stream().to_string();
            words.split(" as ").map(|part| part.replace(' ', "")).collect::<Vec<_>>().join(" as ")
        };
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Field(member @ Member::Named(_)) => f.write_str(&name_of(member)),
            Self::Field(member) => write!(f, "self.{}", name_of(member)),
            Self::Constant(path) => f.write_str(&tight(path)),
            Self::Parenthesized(inner) => write!(f, "({inner})"),
            Self::Cast(inner, ty) => write!(f, "{inner} as {}", tight(ty)),
            Self::Binary(left, operator, right) => write!(f, "{left} {} {right}", operator.symbol()),
        }
    }
}
