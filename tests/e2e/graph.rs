//! The code graph alone, so that no search can find by luck what resolution missed.

use deputy_testkit::Repo;

use crate::context::showing;
use crate::harness::*;

/// Files are given as one text, each after a line `--- path`. The change turns `OLD=>NEW` markers
/// from their left side to their right. Each line marked `WANTED` must be shown with certainty, and
/// none marked `DECOY` at all. Returns the reasons of the wanted lines.
#[track_caller]
fn check(project: &str) -> String {
    let files: Vec<(&str, &str)> = project
        .split("--- ")
        .skip(1)
        .map(|file| file.split_once('\n').unwrap())
        .collect();
    let version = |side: usize| -> Vec<(&str, String)> {
        let choose = |text: &str| {
            text.split(['«', '»'])
                .enumerate()
                .map(|(at, piece)| {
                    if at % 2 == 0 {
                        piece
                    } else {
                        piece.split("=>").nth(side).unwrap()
                    }
                })
                .collect()
        };
        files
            .iter()
            .map(|(path, text)| (*path, choose(text)))
            .collect()
    };
    let (before, after) = (version(0), version(1));
    let [before, after] = [&before, &after].map(|files| {
        files
            .iter()
            .map(|(path, text)| (*path, text.as_str()))
            .collect::<Vec<_>>()
    });
    let context = Deputy::new("")
        .on(
            &Repo::changing(&before, &after),
            &["context", "--sources", "graph"],
        )
        .json();

    let mut reasons = String::new();
    for (path, text) in after {
        for (line, text) in (1..).zip(text.lines()) {
            let chunk = showing(&context, path, line);
            let reason = chunk.map(|chunk| chunk["reason"].as_str().unwrap());
            assert!(
                !text.contains("WANTED")
                    || reason.is_some_and(|reason| !reason.contains("probably")),
                "{path}:{line} in {context:#}"
            );
            assert!(
                !text.contains("DECOY") || chunk.is_none(),
                "{path}:{line} in {context:#}"
            );
            reasons.extend(
                reason
                    .filter(|_| text.contains("WANTED"))
                    .map(|reason| format!("{reason}\n")),
            );
        }
    }
    assert!(!reasons.is_empty());
    reasons
}

#[test]
fn python_through_relative_imports_re_exports_aliases_and_types() {
    check(
        "--- src/shop/__init__.py\nfrom .cart import Cart as Basket
--- src/shop/cart.py\nfrom . import tax\nclass Cart:\n    def total(self«=>, rate»):\n        return «1=>tax.vat(rate)»
--- src/shop/tax.py\ndef vat(rate): return rate  # WANTED
--- tools/till.py\nimport shop as s\ndef ring(basket: 'int', cart: s.Basket | None):\n    return cart.total()  # WANTED
--- tools/held.py\nfrom shop import Basket\nclass Till:\n    def __init__(self):\n        self.cart = Basket()\n    def ring(self):\n        return self.cart.total()  # WANTED
--- tools/bill.py\nclass Bill:\n    def total(self): pass\n    def show(self): return self.total()  # DECOY
--- tools/tax.py\ndef vat(rate): return 0  # DECOY",
    );
}

#[test]
fn typescript_through_tsconfig_paths_barrels_and_workspace_packages() {
    check(
        r#"--- packages/core/package.json
{"name": "@shop/core", "main": "dist/index.js"}
--- packages/core/src/index.ts
export * from './cart.js';
export { total as sum } from './cart.js';
--- packages/core/src/cart.ts
export function total(items: number[]«=>, rate: number») { return 1; }
--- tsconfig.base.json
{ /* shared */ "compilerOptions": { "paths": { "~/*": ["packages/core/src/*"], }, } }
--- apps/web/tsconfig.json
{"extends": "../../tsconfig.base"}
--- apps/web/page.tsx
import * as cart from '~/cart';
export const Page = () => <b>{cart.total([])}</b>; // WANTED
--- apps/api/till.ts
import { sum } from '@shop/core';
sum([]); // WANTED
--- apps/api/other.ts
import { total } from 'elsewhere';
total([]); // DECOY
--- apps/api/shadow.ts
import { total } from '@shop/core';
export function f(total: () => void) { total(); } // DECOY"#,
    );
}

#[test]
fn javascript_through_require_default_exports_and_jsx() {
    check(
        "--- cart.js\nconst { vat } = require('./tax');\nexport default function Cart(«=>props») { return «1=>vat()»; }
--- tax.js\nexports.vat = function () { return 1; }; // WANTED
--- page.jsx\nimport Basket from './cart';\nconst page = <Basket />; // WANTED
--- other.jsx\nimport Cart from './page';\nconst page = <Cart />; // DECOY",
    );
}

#[test]
fn go_through_packages_receivers_and_interfaces() {
    let reasons = check(
        "--- go.mod\nmodule example.com/shop
--- cart/cart.go\npackage cart\nfunc (c *Cart) Total() int {\n\treturn «1=>vat()»\n}
--- cart/types.go\npackage cart\ntype Cart struct{}\nfunc New() (*Cart, error) { return nil, nil }
--- cart/tax.go\npackage cart\nfunc vat() int { return 1 } // WANTED
--- price/price.go\npackage price\ntype Priced interface {\n\tTotal() int // WANTED\n}
--- till/till.go\npackage till\nimport \"example.com/shop/cart\"\nfunc ring() {\n\tc, _ := cart.New()\n\tc.Total() // WANTED\n}
--- till/tax.go\npackage till\nfunc vat() int { return 0 } // DECOY",
    );
    assert_has(
        reasons,
        "`Priced.Total` is overridden by the changed `Cart.Total`",
    );
}

#[test]
fn java_and_kotlin_through_packages_and_imports() {
    check(
        "--- a/Cart.java\npackage shop.cart;\nimport static shop.tax.Tax.vat;\npublic class Cart {\n  public int total(«=>int rate») { return «1=>vat(rate)»; }\n}
--- b/Tax.java\npackage shop.tax;\npublic class Tax {\n  public static int vat(int rate) { return rate; } // WANTED\n}
--- c/Till.java\npackage shop.cart;\nclass Till {\n  private Cart cart;\n  int ring() { int total = cart.total(); return total; } // WANTED\n}
--- d/Web.kt\npackage web\nimport shop.cart.*\nfun show() {\n  val cart = Cart()\n  cart.total() // WANTED\n}
--- e/Bill.java\npackage bill;\nclass Cart {\n  int total() { return 0; }\n  int show() { return total(); } // DECOY\n}",
    );
    check(
        "--- Cart.kt\npackage shop\nimport tax.vat as levy\nclass Cart(val n: Int) {\n  fun total(«=>rate: Int»): Int = «n=>levy(rate)»\n}
--- Tax.kt\npackage tax\nfun vat(rate: Int) = rate // WANTED
--- Till.kt\npackage shop\nclass Till(private val cart: Cart) {\n  fun ring() = cart.total() // WANTED\n}
--- Other.kt\npackage shop\nfun vat(rate: Int) = 0 // DECOY",
    );
}

#[test]
fn rust_through_use_trees_impls_and_workspace_crates() {
    check(
        "--- core/Cargo.toml\n[package]\nname = 'shop-core'
--- core/src/lib.rs\nmod cart;\nmod tax;\npub use cart::{Cart, other::*};
--- core/src/cart/mod.rs\nmod total;\npub struct Cart;\nimpl Cart {\n    pub fn new() -> Self { Cart }\n}
--- core/src/cart/total.rs\nuse super::Cart;\nimpl Cart {\n    pub fn total(&self«=>, rate: u8») -> u8 { «1=>crate::tax::vat(rate)» }\n}
--- core/src/tax.rs\npub fn vat(rate: u8) -> u8 { rate } // WANTED
--- app/src/main.rs\nuse shop_core::Cart;\nfn main() {\n    let cart = Cart::new();\n    println!(\"{}\", cart.total()); // WANTED\n}
--- app/src/tax.rs\npub fn vat(rate: u8) -> u8 { 0 } // DECOY",
    );
}

#[test]
fn ruby_through_reopened_modules_and_mixins() {
    check(
        "--- lib/shop/cart.rb\nmodule Shop\n  class Cart\n    include Taxed\n    def total«=>(rate)»\n      «1=>vat(rate)»\n    end\n  end\nend
--- lib/shop/taxed.rb\nmodule Shop\n  module Taxed\n    def vat(rate) = rate # WANTED\n  end\nend
--- app/till.rb\nclass Till\n  def initialize\n    @cart = Shop::Cart.new\n  end\n  def ring\n    @cart.total # WANTED\n  end\nend
--- app/bill.rb\nclass Bill\n  def total; end\n  def vat(rate); total; end # DECOY\nend",
    );
}

#[test]
fn c_and_cpp_through_headers() {
    check(
        "--- include/cart.h\nint total(int n);
--- src/cart.c\n#include \"tax.h\"\nint total(int n)\n{\n  return «n=>vat(n)»;\n}
--- src/tax.h\nint vat(int n);
--- src/tax.c\nint vat(int n)\n{\n  return n; // WANTED\n}
--- app/till.c\n#include <cart.h>\nint ring(void) { return total(1); } // WANTED
--- app/bill.c\nstatic int total(int n)\n{\n  return 0;\n}\nint show(void) { return total(1); } // DECOY",
    );
    check(
        "--- cart.hpp\nnamespace shop {\nclass Cart {\n public:\n  int total();\n  int vat() { return 1; } // WANTED\n};\n}
--- cart.cpp\n#include \"cart.hpp\"\nint shop::Cart::total() {\n  return «1=>vat()»;\n}
--- till.cpp\n#include \"cart.hpp\"\nint ring(const Cart &cart) { return cart.total(); } // WANTED
--- bill.cpp\nstruct Bill {\n  int total();\n  int vat() { return total(); } // DECOY\n};",
    );
}

#[test]
fn csharp_through_namespaces_and_partial_classes() {
    check(
        "--- Cart.cs\nnamespace Shop.Carts;\npublic partial class Cart {\n  public int Total(«=>int rate») => «1=>Vat(rate)»;\n}
--- Cart.Tax.cs\nnamespace Shop.Carts;\npublic partial class Cart {\n  int Vat(int rate) => rate; // WANTED\n}
--- Till.cs\nusing Shop.Carts;\nnamespace Web {\n  class Till {\n    Cart Current { get; }\n    int Ring() { var cart = this.Current; return cart.Total(); } // WANTED\n  }\n}
--- Bill.cs\nnamespace Billing;\nclass Cart {\n  int Total() => 0;\n  int Vat() => Total(); // DECOY\n}",
    );
}

#[test]
fn php_through_namespaces_and_promoted_properties() {
    check(
        r"--- Cart.php
<?php namespace Shop;
use Tax\Rules as R;
class Cart {
  function total(«=>$rate») { return «1=>R::vat($rate)»; }
}
--- Rules.php
<?php namespace Tax;
class Rules { static function vat($rate) { return $rate; } } // WANTED
--- Till.php
<?php namespace Web;
use Shop\{Cart};
class Till {
  function __construct(private Cart $cart) {}
  function ring() { return $this->cart->total(); } // WANTED
}
--- Bill.php
<?php namespace Billing;
class Rules { function total() {} function vat() { $this->total(); } } // DECOY",
    );
}

#[test]
fn what_a_removal_leaves_behind() {
    let reasons = check(
        "--- cart.py\ndef «total=>grand_total»(): pass\nclass Cart:\n    def «clear_all=>reset»(self): pass
--- till.py\nfrom cart import total as add_up\n\n\n\n\nadd_up()  # WANTED
--- web.py\nimport cart\ncart.total()  # WANTED
--- admin.py\nfrom cart import Cart\nCart().clear_all()  # WANTED
--- bill.py\ndef total(): pass\ntotal()  # DECOY",
    );
    assert_has(
        reasons,
        "`total`, which the change removes, moves or renames",
    );
}

#[test]
fn consumers_relatives_argument_types_and_tests() {
    let reasons = check(
        "--- base.py\nclass Store:\n    def save(self, item): ...  # WANTED
--- disk.py\nfrom base import Store\nLIMIT = «1=>0»\nclass Disk(Store):\n    def save(self, item):\n        return item.«name=>title»
--- cloud.py\nfrom base import Store\nclass Cloud(Store):\n    def save(self, item): return item.name  # WANTED
--- item.py\nclass Item:  # WANTED\n    name = ''
--- app.py\nfrom disk import Disk\nfrom item import Item\ndef run(item: Item):\n    Disk().save(item)  # WANTED
--- pages.py\nfrom disk import LIMIT\npages = 10 / LIMIT  # WANTED
--- tests/test_disk.py\nfrom disk import Disk\ndef test_save():\n    Disk().save(None)  # WANTED
--- plain.py\nclass Plain:\n    def save(self, item): pass  # DECOY",
    );
    for expected in [
        "overridden by the changed",
        "a sibling of the changed",
        "a type that a caller passes",
        "uses the changed `LIMIT`",
        "`test_save` tests the changed",
    ] {
        assert_has(&reasons, expected);
    }
}
