//! The `weir` command, run as its users run it. `server` and `user` are what the tests share.

mod billing;
mod console;
mod decide;
mod demo;
mod dev;
mod gate;
mod kinds;
mod load;
mod manual;
mod operate;
mod policy;
mod policy_test;
mod repair;
mod serve;
mod server;
mod terminal;
mod transfer;
mod user;
mod validate;
