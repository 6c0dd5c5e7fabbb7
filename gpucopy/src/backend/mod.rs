//! The only code that calls a driver.
