(class_declaration name: (_) @name body: (_) @body) @definition.class
(interface_declaration name: (_) @name body: (_) @body) @definition.class
(enum_declaration name: (_) @name body: (_) @body) @definition.class
(record_declaration name: (_) @name body: (_) @body) @definition.class
(annotation_type_declaration name: (_) @name body: (_) @body) @definition.class
(method_declaration type: (_) @type name: (_) @name @typed body: (_)? @body) @definition.function
(constructor_declaration name: (_) @name body: (_) @body) @definition.function
(lambda_expression) @definition.closure

(field_declaration type: (_) @type declarator: (variable_declarator name: (_) @name @typed)) @definition.variable
(constant_declaration type: (_) @type declarator: (variable_declarator name: (_) @name @typed)) @definition.variable
(enum_constant name: (_) @name) @definition.variable
(record_declaration parameters: (formal_parameters (formal_parameter name: (_) @name) @definition.field))
(variable_declarator name: (_) @name @definition.variable)
(local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @typed))
(variable_declarator name: (_) @typed value: (_) @value)
(enhanced_for_statement type: (_) @type name: (_) @name @definition.variable @typed value: (_) @value)
(resource type: (_) @type name: (_) @name @definition.variable @typed)
(formal_parameter type: (_) @type name: (_) @name @definition.parameter @typed)
(catch_formal_parameter name: (_) @name @definition.parameter)
(lambda_expression parameters: [(identifier) @name @definition.parameter (inferred_parameters (identifier) @name @definition.parameter)])
(type_parameter (type_identifier) @name @definition.parameter)

(superclass (_) @supertype)
(super_interfaces (type_list (_) @supertype))
(extends_interfaces (type_list (_) @supertype))

[(identifier) (type_identifier)] @reference
(this) @self
(super) @super
(field_access object: (_) @receiver field: (identifier) @name) @member
(method_invocation object: (_) @receiver name: (_) @name) @member
(method_reference . (_) @receiver (identifier) @name .) @member
(scoped_type_identifier . (_) @receiver (type_identifier) @name .) @member
(method_invocation name: (_) @callee) @call
(object_creation_expression type: (_) @callee) @call
(explicit_constructor_invocation constructor: (_) @callee) @call
(generic_type . (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(cast_expression type: (_) @inner) @same
(array_access array: (_) @inner) @same

(package_declaration [(identifier) (scoped_identifier)] @package) @import
(import_declaration) @import @import.tree
