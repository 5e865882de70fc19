(method name: (_) @name body: (_)? @body) @definition.function
(singleton_method name: (_) @name body: (_)? @body) @definition.function
(class name: [(constant) @name (scope_resolution name: (_) @name)] body: (_)? @body) @definition.class
(module name: [(constant) @name (scope_resolution name: (_) @name)] body: (_)? @body) @definition.module
[(block) (do_block) (lambda)] @definition.closure

(assignment left: [(identifier) (constant)] @name @typed right: (_) @value) @definition.variable
(assignment left: (instance_variable) @name @typed right: (_) @value) @definition.field
(left_assignment_list (identifier) @name @definition.variable)
(call method: (identifier) @_attr arguments: (argument_list (simple_symbol) @name @definition.variable) (#any-of? @_attr "attr_reader" "attr_accessor"))
(method_parameters (identifier) @name @definition.parameter)
(block_parameters (identifier) @name @definition.parameter)
(lambda_parameters (identifier) @name @definition.parameter)
[(optional_parameter name: (_) @name) (keyword_parameter name: (_) @name) (splat_parameter name: (_) @name) (hash_splat_parameter name: (_) @name) (block_parameter name: (_) @name)] @definition.parameter

(superclass (_) @supertype)
(call !receiver method: (identifier) @_mix arguments: (argument_list [(constant) (scope_resolution)] @supertype) (#any-of? @_mix "include" "extend" "prepend"))

[(identifier) (constant) (instance_variable)] @reference
(self) @self
(super) @super
(call receiver: (_) @callee method: (identifier) @_new @ignore (#eq? @_new "new")) @call
(call receiver: (_) @receiver method: (identifier) @name (#not-eq? @name "new")) @member
(scope_resolution scope: (_) @receiver name: (_) @name) @member
(call method: (_) @callee (#not-eq? @callee "new")) @call

(call method: (identifier) @_require @import.all arguments: (argument_list . (string) @import.module) (#any-of? @_require "require" "require_relative"))
